"""Run as a script, on exports and what their sources gave. No package of DOGMA's can be imported in it."""

import importlib.abc
import json
import sys
from pathlib import Path


class NoDogma(importlib.abc.MetaPathFinder):
    def find_spec(self, name, path=None, target=None):
        if name.startswith("dogma"):
            raise ModuleNotFoundError(name)


def check(folder):
    import torch
    import transformers as hf

    def load(auto, place=folder, **options):
        return auto.from_pretrained(place, trust_remote_code=True, **options)

    expected = json.loads((folder / "expected.json").read_text())
    tokenizer, model = load(hf.AutoTokenizer), load(hf.AutoModelForCausalLM)
    inputs = tokenizer(expected["text"], return_tensors="pt")
    assert inputs["input_ids"][0].tolist() == expected["tokens"]
    assert tokenizer.decode(tokenizer("Un gène ?")["input_ids"], skip_special_tokens=True) == "Un gène ?"
    with torch.no_grad():
        logits = model(**inputs).logits
        torch.testing.assert_close(logits[0], torch.tensor(expected["logits"]), atol=1e-5, rtol=1e-5)
        hidden = load(hf.AutoModel)(**inputs).last_hidden_state
        torch.testing.assert_close(model.model.network.logits(hidden), logits)
        padded = tokenizer(
            [expected["text"], "A" * 99], padding=True, padding_side="left", return_tensors="pt"
        )
        torch.testing.assert_close(
            model(**padded).logits[0, -logits.shape[1] :], logits[0], atol=1e-4, rtol=1e-4
        )
    written = model.generate(**inputs, max_new_tokens=6, do_sample=False)[0, logits.shape[1] :].tolist()
    assert [token for token in written if token != 255] == expected["greedy"]
    for options in ({"num_beams": 3}, {"do_sample": True}):
        for prompts in (inputs, padded):
            ways = []
            for memory in ({}, {"memory": None}):
                torch.manual_seed(0)
                ways.append(model.generate(**prompts, max_new_tokens=8, **options, **memory).tolist())
            assert ways[0] == ways[1]
    lengths, resume = [], model.model.network.resume
    model.model.network.resume = lambda tokens, state: (
        lengths.append(tokens.shape[1]) or resume(tokens, state)
    )
    model.generate(**inputs, min_new_tokens=4, max_new_tokens=4, num_beams=2)
    del model.model.network.resume
    assert lengths == [logits.shape[1], 1, 1, 1]

    def tune(model, rows, collator):
        settings = hf.TrainingArguments(
            folder / "tuning", max_steps=12, learning_rate=0.02, report_to=[], use_cpu=True, disable_tqdm=True
        )
        trainer = hf.Trainer(model, settings, collator, rows, rows, processing_class=tokenizer)
        before = trainer.evaluate()["eval_loss"]
        trainer.train()
        assert trainer.evaluate()["eval_loss"] < 0.7 * before
        return trainer

    texts = ["acgt" * 5, "GGCC" * 7]
    rows = [tokenizer(text) for text in texts]
    tune(model, rows, hf.DataCollatorForLanguageModeling(tokenizer, mlm=False)).save_model(folder / "tuned")
    with torch.no_grad():
        again = load(hf.AutoTokenizer, folder / "tuned")(texts[0], return_tensors="pt")
        loss = load(hf.AutoModelForCausalLM, folder / "tuned")(**again, labels=again["input_ids"]).loss
    (folder / "tuned-loss").write_text(str(float(loss)))
    labelled = [{**row, "label": label} for label, row in enumerate(rows)]
    tune(load(hf.AutoModelForSequenceClassification, num_labels=2), labelled, None)


if __name__ == "__main__":
    sys.meta_path.insert(0, NoDogma())
    for name in sys.argv[1:]:
        check(Path(name))
