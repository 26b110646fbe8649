apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: actionmine
resources:
  - accounts.yaml
  - cluster.yaml
  - exporter.yaml
  - inputs.yaml
  - schedule.yaml
images:
  - name: actionmine
    newName: registry.example.com/actionmine
    newTag: 0.2.0
configMapGenerator:
  - name: actionmine-settings
    files:
      - actionmine.toml
    options:
      # kustomize cannot rename it inside a RayCluster. The next job reads a changed file.
      disableNameSuffixHash: true
