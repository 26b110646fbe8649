# Runs once. Delete it to run it again.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: actionmine-scrape
spec:
  entrypoint: jobs/scrape.py --limit 1000
  clusterSelector:
    ray.io/cluster: actionmine
