import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/shell';
import { Stack } from '../support/stack';

const stack = await Stack.open();
const { api } = stack;

afterAll(() => stack.tryEbb(['cluster', 'delete', 'revived', '--wait']));

it('deletes a sleeping cluster after a restart of the gateway, and restores it with no TTL or label', async () => {
  const cluster = await TestCluster.create(
    stack,
    'brief',
    '--ttl',
    '1h',
    '--label',
    'env=brief',
    '--keep-logs',
    'false',
  );
  const file = join(stack.dir, 'brief.backup');
  await stack.ebb('cluster', 'backup', 'brief', '-o', file);
  await stack.ebb('cluster', 'restore', 'revived', '-f', file);
  const { metadata, spec } = await api.updateCluster('revived', { running: false });
  expect(Object.keys(metadata.labels!)).toEqual(['ebbtide.dev/cluster-id']);
  expect([spec.ttl, spec.expiresAt, spec.keepLogs]).toEqual([undefined, undefined, false]);

  await api.updateCluster('brief', { sleepAfter: '1s' });
  await cluster.untilStatus({ reason: 'asleep' });
  await api.updateCluster('brief', { ttl: '10s' });
  process.kill(stack.folder.daemon('gateway').pid()!, 'SIGKILL');
  await eventually(() => expect(api.getCluster('brief')).rejects.toMatchObject({ code: 'not-found' }));
});
