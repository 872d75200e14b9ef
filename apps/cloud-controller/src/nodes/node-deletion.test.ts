import { expect, it } from '@jest/globals';
import { deleteAt } from './node-deletion';

const snapshot: any = { instances: [{ name: 'held', providerId: 'ebbtide://c/1' }] };
const node = (name: string, providerID?: string, ready = 'False'): any => ({
  metadata: { name, creationTimestamp: new Date(0).toISOString() },
  spec: { providerID },
  status: { conditions: [{ type: 'Ready', status: ready }] },
});

it.each<[string, any, number | undefined]>([
  ['stays if its provider id is listed', node('held', 'ebbtide://c/1'), undefined],
  ['goes if only its name is, since that is another guest', node('held', 'ebbtide://c/0', 'True'), 0],
  ['with no provider id stays if its name is listed', node('held'), undefined],
  ['with no provider id goes otherwise', node('other'), 15_000],
  ['that someone else keeps Ready stays', node('other', undefined, 'True'), undefined],
  ['of another provider stays', node('other', 'aws:///i-1'), undefined],
])('a Node %s', (_, given, at) => {
  expect(deleteAt(given, snapshot)).toBe(at);
  expect(deleteAt(given, undefined)).toBeUndefined();
});
