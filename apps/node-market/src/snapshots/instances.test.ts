import { describe, expect, it } from '@jest/globals';
import { instancesOf } from './instances';

const claim = (sequence: number, phase: string, bidder?: string): any => ({
  metadata: { name: `n${sequence}`, uid: 'uid' },
  spec: {
    sequence,
    cluster: { id: 'id' },
    address: 'a',
    podCidr: 'p',
    shape: { name: 'small', labels: { x: 'y' } },
  },
  status: { phase, bidder },
});

describe('instancesOf', () => {
  it('lists the live NodeClaims in the order in which they were made', () => {
    const claims = [claim(10, 'Pending'), claim(2, 'Draining'), claim(3, 'Lost'), claim(1, 'Running')];
    expect(instancesOf(claims, []).map(({ name }) => name)).toEqual(['n1', 'n2', 'n10']);
  });

  it('lists a guest until its teardown is done, and one whose NodeClaim has vanished', () => {
    const failed = (teardown: string) => ({ ...claim(1, ''), status: { phase: 'Failed', teardown } });
    const orphan: any = {
      spec: { claim: { name: 'orphan', uid: 'o', spec: claim(2, '').spec } },
      status: {},
    };
    expect(instancesOf([failed('Started')], [])).toHaveLength(1);
    expect(instancesOf([failed('Done')], [orphan])).toMatchObject([
      { name: 'orphan', providerId: 'ebbtide://id/o' },
    ]);
  });

  it('describes a node before it has a bidder', () => {
    const labels = {
      x: 'y',
      'node.kubernetes.io/instance-type': 'small',
      'topology.kubernetes.io/region': 'market',
    };
    expect(instancesOf([claim(1, 'Pending')], [])).toEqual([
      { name: 'n1', providerId: 'ebbtide://id/uid', address: 'a', podCidr: 'p', labels },
    ]);
  });

  it('makes each bidder a zone', () => {
    const claims = ['did:a', 'did:a', 'did:b'].map((bidder, i) => claim(i, 'Running', bidder));
    const [a, again, b] = instancesOf(claims, []).map(({ labels }) => labels['topology.kubernetes.io/zone']);
    expect(a).toMatch(/^bidder-[0-9a-f]+$/);
    expect([again === a, b === a]).toEqual([true, false]);
  });
});
