# Serves the live model, watches it and announces it. A laptop needs none of this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [server.yaml]

images:
  - {name: dogma-operator, newName: YOUR_REGISTRY/dogma-operator, newTag: VERSION}

configMapGenerator:
  - name: tickets-server
    files: [serve.py]

patches:
  - target: {kind: LivePointer}
    path: pointer.yaml
