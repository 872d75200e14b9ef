import { readFileSync } from 'node:fs';
import { expect, it, jest } from '@jest/globals';
import { Pods, Secrets } from './kinds';
import { createSavedPods } from './pod-disruption';

it('creates a pod that was saved in format 1, and then deletes its Secret', async () => {
  const saved = JSON.parse(readFileSync(new URL('../fixtures/saved-pod-1.json', import.meta.url), 'utf8'));
  const selector = Object.entries(saved.metadata.labels)
    .map((label) => label.join('='))
    .join();
  const api = {
    list: async (_: unknown, { namespace, labelSelector }: any) => ({
      items: namespace === saved.metadata.namespace && labelSelector === selector ? [saved] : [],
    }),
    create: jest.fn<any>(async () => undefined),
    delete: jest.fn<any>(async () => undefined),
  };
  await createSavedPods(api as never);
  expect(api.create.mock.calls).toEqual([
    [
      Pods,
      {
        metadata: { namespace: 'default', name: 'app', labels: { app: 'app' } },
        spec: { containers: [{ name: 'app', image: 'busybox' }] },
      },
    ],
  ]);
  expect(api.delete.mock.calls).toEqual([[Secrets, saved.metadata]]);
});
