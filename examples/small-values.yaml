# Values of the chart for a small hosting cluster. With these, the installation asks for about 1 CPU instead of 4.75.
# If all cores of a node are busy, tenants' control planes can then starve the gateway and the leaders.
services:
  gateway:
    resources: { requests: { cpu: 100m } }
  control-plane:
    resources: { requests: { cpu: 100m } }
  scaler:
    resources: { requests: { cpu: 50m } }
  node-market:
    resources: { requests: { cpu: 50m } }
  cloud-controller:
    resources: { requests: { cpu: 20m } }
  secrets:
    resources: { requests: { cpu: 20m } }
nats:
  resources: { requests: { cpu: 20m } }
etcd:
  resources: { requests: { cpu: 100m } }
vault:
  resources: { requests: { cpu: 50m } }
archive:
  resources: { requests: { cpu: 10m } }
keeper:
  resources: { requests: { cpu: 10m } }
trial:
  resources: { requests: { cpu: 50m } }
