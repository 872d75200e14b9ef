import { describe, expect, it } from '@jest/globals';
import { addressesOf, hasAddresses, identityPatch } from './node-identity';

const instance = {
  name: 'n',
  providerId: 'ebbtide://a/b',
  address: '10.127.0.1',
  podCidr: '10.128.1.0/24',
  labels: { a: 'b' },
};
const own = { key: 'team', effect: 'NoSchedule' };
const uninitialized = { key: 'node.cloudprovider.kubernetes.io/uninitialized', effect: 'NoSchedule' };
const spec = { providerID: instance.providerId, podCIDR: instance.podCidr };

describe("a Node's identity", () => {
  it('is set in one write, which removes only our taint from the version that was read', () => {
    expect(
      identityPatch({ metadata: { resourceVersion: '7' }, spec: { taints: [uninitialized, own] } }, instance),
    ).toEqual({
      metadata: { resourceVersion: '7', labels: { a: 'b' } },
      spec: { ...spec, podCIDRs: [instance.podCidr], taints: [own] },
    });
  });

  it('is not written again', () => {
    expect(identityPatch({ metadata: { labels: { a: 'b', more: 'c' } }, spec }, instance)).toBeUndefined();
  });

  it('gets a changed label back, without the fields that cannot change', () => {
    expect(identityPatch({ metadata: { labels: { a: 'x' } }, spec }, instance)).toEqual({
      metadata: { labels: { a: 'b' } },
      spec: {},
    });
  });

  it("has addresses only when they are the NodeClaim's", () => {
    const node = { status: { addresses: addressesOf(instance) } };
    expect(hasAddresses(node, instance)).toBe(true);
    expect(hasAddresses(node, { ...instance, address: '10.127.0.2' })).toBe(false);
    expect(hasAddresses({}, instance)).toBe(false);
  });
});
