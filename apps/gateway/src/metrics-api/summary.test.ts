import { expect, it } from '@jest/globals';
import { nodeUsage, podUsage, summarySchema } from './summary';

const time = '2026-01-01T00:00:00Z';
const reading = { cpu: { time, usageNanoCores: 5 }, memory: { workingSetBytes: 2_048 } };
const usage = { cpu: '5n', memory: '2Ki' };
const summary = summarySchema.parse({
  node: reading,
  pods: [
    { podRef: { uid: 'whole' }, containers: [{ name: 'a', ...reading }] },
    {
      podRef: { uid: 'starting' },
      containers: [
        { name: 'a', ...reading },
        { name: 'b', cpu: { time } },
      ],
    },
    { podRef: { uid: 'absurd' }, containers: [{ name: 'a', ...reading, cpu: { time, usageNanoCores: -1 } }] },
    { podRef: { uid: 'empty' }, containers: null },
  ],
});

it('gives the usage of the node, and of each pod that has been measured whole', () => {
  expect(nodeUsage(summary)).toMatchObject({ timestamp: time, usage });
  expect(podUsage(summary, 'whole')).toMatchObject({ containers: [{ name: 'a', usage }] });
  for (const uid of ['starting', 'absurd', 'empty', 'absent']) expect(podUsage(summary, uid)).toBeUndefined();
});

it('refuses an endless list without looking at its items', () => {
  expect(summarySchema.safeParse({ node: {}, pods: Array(100_000).fill(0) }).error?.issues).toHaveLength(1);
});
