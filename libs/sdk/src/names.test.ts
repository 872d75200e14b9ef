import { describe, expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { homeNamespace, NAME_PATTERN, nodeName } from './index';

describe('names', () => {
  it.each(['', '-a', 'a-', 'A', 'a.b', 'a\n', 'a'.repeat(64)])('%j is not a name', (name) => {
    expect(name).not.toMatch(NAME_PATTERN);
  });

  it("keeps a cluster's name in its nodes' while it fits", () => {
    expect(nodeName('a'.repeat(57), 9)).toBe(`${'a'.repeat(57)}-node9`);
    expect(nodeName('a'.repeat(57), 10)).toHaveLength(63);
  });

  it('keeps apart the nodes of 63-character clusters that differ at the end', () => {
    expect(nodeName(`${'a'.repeat(62)}b`, 1)).not.toBe(nodeName(`${'a'.repeat(62)}c`, 1));
  });

  it('gives every node a valid name that ends in its number', async () => {
    await fc.assert(
      fc.asyncProperty(
        fc.stringMatching(NAME_PATTERN, { size: 'max' }),
        fc.nat(),
        async (cluster, number) => {
          expect(nodeName(cluster, number)).toMatch(NAME_PATTERN);
          expect(nodeName(cluster, number).endsWith(`-node${number}`)).toBe(true);
        },
      ),
    );
  });

  it('gives each account a valid namespace of its own', () => {
    const long = `did:web:${'a'.repeat(200)}`;
    expect(homeNamespace(long)).toMatch(NAME_PATTERN);
    expect(homeNamespace(`${long}.b`)).not.toBe(homeNamespace(`${long}-b`));
  });
});
