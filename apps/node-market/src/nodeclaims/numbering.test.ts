import { describe, expect, it } from '@jest/globals';
import { freeAddresses, freeName } from './numbering';

const claim = (address: string, teardown?: string): any => ({ spec: { address }, status: { teardown } });

describe('numbering', () => {
  it('gives the lowest free name', () => {
    expect(freeName('shop', [], [])).toBe('shop-node1');
    expect(
      freeName('shop', [{ metadata: { name: 'shop-node3' }, spec: { sequence: 1 } } as any], ['shop-node1']),
    ).toBe('shop-node2');
  });

  it('uses an address again only once its teardown is done', () => {
    const claims = [claim('10.127.0.1'), claim('10.127.0.2', 'Started'), claim('10.127.0.3', 'Done')];
    expect(freeAddresses(claims)).toEqual({ address: '10.127.0.3', podCidr: '10.128.3.0/24' });
  });

  it('carries on past 255 nodes', () => {
    const claims = Array.from({ length: 255 }, (_, i) => claim(`10.127.0.${i + 1}`));
    expect(freeAddresses(claims)).toEqual({ address: '10.127.1.0', podCidr: '10.129.0.0/24' });
  });
});
