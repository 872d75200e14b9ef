import { DnsServer } from '@ebbtide/pebble';
import { afterAll, expect, it } from '@jest/globals';
import { lookUpTxt } from './dns';

const dns = await DnsServer.start();
afterAll(() => dns.stop());

it('tells records, their absence and a failure apart, and caches none of them', async () => {
  const name = '_ebbtide.example.test';
  const lookUp = () => lookUpTxt(name, [dns.address]);
  expect(await lookUp()).toEqual([]);
  await dns.addTxt(name, 'one');
  await dns.addTxt(name, ' two ');
  expect(await lookUp()).toEqual(['one', 'two']);
  await dns.setFailing(name, true);
  expect(await lookUp()).toBeUndefined();
  await dns.setFailing(name, false);
  await dns.clearTxt(name);
  expect(await lookUp()).toEqual([]);
  expect(await dns.queriesFor(name)).toBeGreaterThanOrEqual(4);
});

it('finds no record at a name that is too long for the DNS', async () => {
  expect(await lookUpTxt(`_ebbtide.${'a'.repeat(64)}.test`, [dns.address])).toEqual([]);
});
