# Values of the chart for a hosting cluster whose cores may fill up. Each part on the path of a request asks for
# more CPU than one control plane does, which is 130m. With these, the installation asks for about 4 CPUs.
services:
  gateway:
    resources: { requests: { cpu: 500m } }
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
