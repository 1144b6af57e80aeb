import json
from collections import Counter

from jsonschema import Draft202012Validator

from dogma_protocol import blobs, jobs
from dogma_protocol.store import open_store
from tests.infrastructure.tools import ROOT

ROLES = {"train": "trainer", "challenge": "evaluator"}


def validator(name):
    return Draft202012Validator(json.loads((ROOT / f"schemas/{name}.schema.json").read_text()))


def validate_jobs(folder):
    """Holds the request and the result of each Job that ran against the published schemas, and counts them."""
    store, seen = open_store(str(folder)), Counter()
    for key in store.list("jobs/"):
        if key.endswith("/manifest.json"):
            job = blobs.load(store, "sha256:" + key.split("/")[2], jobs.Job)
            if job.stage in ROLES and job.request:
                result = blobs.get(store, jobs.find_manifest(store, job.id).result)
                validator(f"{ROLES[job.stage]}-request").validate(job.request)
                validator(f"{ROLES[job.stage]}-result").validate(json.loads(result))
                seen[job.stage] += 1
    return seen
