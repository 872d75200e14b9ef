import type { Tenant } from '@ebbtide/hosting';
import { ANNOTATIONS } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { IngressReporter } from './ingress-reporter';

const [NOW, HOUR_MS] = [1e12, 3_600_000];
const address = { hostname: 'web.apps.test', url: 'https://web.apps.test:8443' };
const annotations = { [ANNOTATIONS.url]: address.url };
const statusWith = (hostname: string) => ({ loadBalancer: { ingress: [{ hostname }] } });

function recording() {
  const writes: unknown[] = [];
  const tenant = {
    watch: () => ({ onChange: () => undefined, observe: () => undefined }),
    recordEvent: async (_: string, __: object, { message }: { message: string }) => writes.push(message),
    api: { patch: async (_: object, __: object, patch: object) => void writes.push(patch) },
  };
  return { writes, reporter: new IngressReporter(tenant as unknown as Tenant) };
}

it('repeats a warning before its Event expires, and any Event that holds again', async () => {
  const { writes, reporter } = recording();
  const normal = { reason: 'A', message: 'normal' };
  const events = [normal, { reason: 'B', message: 'warning', type: 'Warning' as const }];
  const report = (now: number, given = events) =>
    reporter.report({}, { address: undefined, events: given }, now);
  const due = await report(NOW);
  expect(due).toBeLessThan(NOW + HOUR_MS);
  expect(await report(due - 1)).toBe(due);
  expect(writes.splice(0)).toEqual(['normal', 'warning']);
  await report(due);
  expect(await report(due, [])).toBe(Infinity);
  await report(due, [normal]);
  expect(writes).toEqual(['warning', 'normal']);
});

it('writes the address, and waits before it writes it again', async () => {
  const { writes, reporter } = recording();
  await reporter.report({}, { address, events: [] }, NOW);
  expect(await reporter.report({}, { address, events: [] }, NOW + 1)).toBe(NOW + 1_000);
  expect(writes).toEqual([{ status: statusWith(address.hostname) }, { metadata: { annotations } }]);
});

it("removes its own address from an Ingress that is no longer served, and not another controller's", async () => {
  const removal = { metadata: { annotations: { [ANNOTATIONS.url]: null } } };
  for (const [hostname, expected] of [
    [address.hostname, [{ status: { loadBalancer: { ingress: null } } }, removal]],
    ['nginx.test', [removal]],
  ] as const) {
    const { writes, reporter } = recording();
    await reporter.report(
      { metadata: { annotations }, status: statusWith(hostname) },
      { address: undefined, events: [] },
      NOW,
    );
    expect(writes).toEqual(expected);
  }
});
