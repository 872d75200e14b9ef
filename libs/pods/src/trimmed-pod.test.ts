import { expect, it } from '@jest/globals';
import type * as core from 'kubernetes-types/core/v1';
import { trimPod } from './trimmed-pod';

const metadata = { namespace: 'default', name: 'web', uid: 'u', annotations: { any: 'kept' } };
const container = { name: 'app', image: 'app:1', resources: { requests: { cpu: '1' } } };
const volume = { name: 'data', persistentVolumeClaim: { claimName: 'data' } };
const ready = { type: 'Ready', status: 'False', reason: 'ContainersNotReady' };
const running = { name: 'app', ready: false, restartCount: 2, state: { running: {} } };

it('keeps what decides where a pod runs and how it is doing, and drops the rest', () => {
  const pod: core.Pod = {
    metadata,
    spec: {
      nodeName: 'node1',
      dnsPolicy: 'ClusterFirst',
      containers: [{ ...container, env: [{ name: 'PASSWORD', value: 'secret' }] }],
      initContainers: [{ ...container, restartPolicy: 'Always', command: ['sh'] }],
      volumes: [volume, { name: 'token', projected: { sources: [] } }],
    },
    status: {
      phase: 'Running',
      podIP: '10.0.0.1',
      conditions: [{ ...ready, lastTransitionTime: '2026-01-01T00:00:00Z' }],
      containerStatuses: [{ ...running, image: 'app:1', imageID: 'sha256:0' }],
    },
  };
  expect(trimPod(pod)).toEqual({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: {
      nodeName: 'node1',
      containers: [container],
      initContainers: [{ ...container, restartPolicy: 'Always' }],
      volumes: [volume, { name: 'token' }],
    },
    status: { phase: 'Running', conditions: [ready], containerStatuses: [running] },
  });
});
