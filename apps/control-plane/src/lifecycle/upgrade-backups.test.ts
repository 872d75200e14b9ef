import { expect, it, jest } from '@jest/globals';
import { UpgradeBackups } from './upgrade-backups';

function setUp() {
  const [taken, requeued] = [Promise.withResolvers<string>(), Promise.withResolvers<string>()];
  const take = jest.fn(() => Promise.resolve('second')).mockReturnValueOnce(taken.promise);
  const backups = new UpgradeBackups(requeued.resolve, 1);
  return { backups, taken, take, requeued: requeued.promise, ensure: () => backups.ensure('a', take) };
}

it('runs one backup, requeues the cluster when it ends, and uses it for one upgrade only', async () => {
  const { backups, taken, take, requeued, ensure } = setUp();
  expect([await ensure(), await ensure()]).toEqual(['running', 'running']);
  taken.resolve('first');
  expect([await requeued, await ensure()]).toEqual(['a', { name: 'first' }]);
  expect(take).toHaveBeenCalledTimes(1);
  backups.discard('a');
  expect(await ensure()).toEqual({ name: 'second' });
});

it('reports a failure', async () => {
  const { taken, requeued, ensure } = setUp();
  await ensure();
  taken.reject(new Error('Disk full.'));
  await requeued;
  expect(await ensure()).toEqual({ error: 'Disk full.' });
});

it('takes a new backup after one that was discarded while it ran, and not beside it', async () => {
  const { backups, taken, requeued, ensure } = setUp();
  await ensure();
  backups.discard('a');
  expect(await ensure()).toBe('running');
  taken.resolve('first');
  await requeued;
  expect(await ensure()).toEqual({ name: 'second' });
});
