# The operator needs its feature gate RayCronJob. A tick that meets a running one is skipped.
apiVersion: ray.io/v1
kind: RayCronJob
metadata:
  name: actionmine-refresh
spec:
  schedule: "17 2 * * *"
  jobTemplate:
    entrypoint: jobs/refresh.py
    clusterSelector:
      ray.io/cluster: actionmine
