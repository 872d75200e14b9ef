import { expect, it } from '@jest/globals';
import { conditionsFor, EXEMPTION } from './exemptions';

const own = { name: 'own', expression: 'true' };
const webhook = { clientConfig: {}, rules: [{ apiGroups: [''] }], matchConditions: [own] };
const backends = [{ namespace: 'policy', selector: { app: 'guard' } }];

it("keeps a webhook's own conditions, and adds ours once", () => {
  const matchConditions = conditionsFor(webhook, true, backends);
  expect(matchConditions).toMatchObject([
    own,
    { name: EXEMPTION, expression: expect.stringContaining('"guard"') },
  ]);
  expect(conditionsFor({ ...webhook, matchConditions }, true, backends)).toEqual(matchConditions);
});

it('exempts no pod while the webhook is up', () => {
  expect(conditionsFor(webhook, false, backends)[1]!.expression).not.toContain('guard');
});

it.each([{ failurePolicy: 'Ignore' }, { rules: [{ apiGroups: ['cert-manager.io'] }] }])(
  'removes our condition from a webhook with %j',
  (change) => {
    const matchConditions = conditionsFor(webhook, true, backends);
    expect(conditionsFor({ ...webhook, matchConditions, ...change }, true, backends)).toEqual([own]);
  },
);
