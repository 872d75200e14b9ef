# Values of the chart for a hosting cluster whose cores may fill up. Each part on the path of a request asks for
# more CPU than one control plane does, which is 140m. With these, the installation asks for about 4 CPUs,
# and a trial for half a CPU more.
services:
  gateway:
    resources: { requests: { cpu: 500m } }
  control-plane:
    resources: { requests: { cpu: 300m } }
  scaler:
    resources: { requests: { cpu: 200m } }
  node-market:
    resources: { requests: { cpu: 200m } }
  cloud-controller:
    resources: { requests: { cpu: 200m } }
  secrets:
    resources: { requests: { cpu: 200m } }
nats:
  resources: { requests: { cpu: 150m } }
etcd:
  resources: { requests: { cpu: 200m } }
vault:
  resources: { requests: { cpu: 200m } }
archive:
  resources: { requests: { cpu: 150m } }
# With a trial, its PDS is on the path of every sign-in and every rental.
trial:
  resources: { requests: { cpu: 500m } }
