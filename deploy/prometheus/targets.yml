# One `actionmine metrics` for each store. In Kubernetes: actionmine-metrics.actionmine:9470
- targets: ["127.0.0.1:9470"]
