# For IAM roles for service accounts (IRSA), give both the annotation eks.amazonaws.com/role-arn.
# The head has its own, since KubeRay lets that account start and delete pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: actionmine-head
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: actionmine
automountServiceAccountToken: false
