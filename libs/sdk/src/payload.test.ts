import { describe, expect, it } from '@jest/globals';
import * as fc from 'fast-check';
import { EbbtideError } from './errors';
import { CreateClusterRequest, SignInRequest } from './index';
import { ProvisionRequest } from './nats/payloads';
import { parsePayload } from './payload';

const cluster = { namespace: 'home', name: 'shop', id: 'a'.repeat(20) };
const provision = { cluster, after: 0, shapes: ['small'], reason: 'A pod waits.' };

describe('parsePayload', () => {
  it('returns a valid payload as it came', () => {
    expect(parsePayload(ProvisionRequest, provision)).toEqual(provision);
    expect(parsePayload(CreateClusterRequest, { name: 'a'.repeat(63) })).toEqual({ name: 'a'.repeat(63) });
  });

  it.each<[unknown, string]>([
    [null, 'must be a JSON object'],
    [[], 'must be a JSON object'],
    [{}, 'name must be 1 to 63 lowercase'],
    [{ name: ['a'] }, 'name must be 1 to 63 lowercase'],
    [{ name: 'a', hold: null }, 'hold must be a duration'],
    [{ name: 'a', maxNodes: '3' }, 'maxNodes must be a whole number from 1 to 1000'],
    [{ name: 'a', maxnodes: 3 }, 'maxnodes is not a known field'],
    [{ name: 'a', constructor: 1 }, 'constructor is not a known field'],
    [JSON.parse('{"name":"a","__proto__":{}}'), '__proto__ is not a known field'],
    [JSON.parse('{"name":[[[[[[[[[1]]]]]]]]]}'), 'may nest at most 8 deep'],
  ])('says of %j: %s', (value, message) => {
    expect(() => parsePayload(CreateClusterRequest, value)).toThrow(message);
  });

  it.each<[unknown, string]>([
    [undefined, 'cluster must be an object'],
    [[cluster], 'cluster must be an object'],
    [{ ...cluster, id: 'x' }, "cluster.id must be a cluster's id"],
    [{ ...cluster, more: 1 }, 'cluster.more is not a known field'],
  ])('says of the nested %j: %s', (value, message) => {
    expect(() => parsePayload(ProvisionRequest, { ...provision, cluster: value })).toThrow(message);
  });

  it('names every faulty field, and quotes no value', () => {
    const parse = () => parsePayload(SignInRequest, { account: 'hunter2', appPassword: ['hunter2'] });
    expect(parse).toThrow(/^account must be .*; appPassword must be /);
    expect(parse).not.toThrow('hunter2');
  });

  it('refuses any wrong JSON with an error that is meant for the caller', async () => {
    await fc.assert(
      fc.asyncProperty(fc.jsonValue(), async (value) => {
        expect(() => parsePayload(ProvisionRequest, { ...provision, cluster: value })).toThrow(EbbtideError);
      }),
    );
  });
});
