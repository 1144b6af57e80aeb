apiVersion: v2
name: dogma
description: Lets a model improve itself without ever letting an unproven model go live
type: application
version: 0.2.0
appVersion: 0.2.0
# Admission policies, and native sidecars in Jobs.
kubeVersion: ">=1.30.0-0"
