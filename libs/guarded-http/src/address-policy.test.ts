import { describe, expect, it } from '@jest/globals';
import { isCidr, mayCall } from './address-policy';

describe('mayCall', () => {
  it.each(['8.8.8.8', '172.32.0.1', '2606:4700::1', '::ffff:8.8.8.8'])(
    'allows the public address %s',
    (address) => {
      expect(mayCall(address, [])).toBe(true);
    },
  );

  it.each([
    ...['127.0.0.1', '0.0.0.0', '10.0.0.1', '172.16.0.1', '192.168.1.1', '169.254.1.1', '100.64.0.1'],
    ...[
      '198.18.0.1',
      '224.0.0.1',
      '255.255.255.255',
      '::',
      '::1',
      'fe80::1',
      'fd00::1',
      'fec0::1',
      'ff02::1',
    ],
    ...[
      '::ffff:127.0.0.1',
      '::ffff:a00:1',
      '::7f00:1',
      '64:ff9b::a00:1',
      '64:ff9b:1::1',
      '2002:a00:1::',
      '4000::1',
    ],
  ])('refuses %s', (address) => {
    expect(mayCall(address, [])).toBe(false);
  });

  it.each([
    ['10.1.2.3', true],
    ['::ffff:10.1.2.3', true],
    ['fd00::1', true],
    ['10.2.0.1', false],
    ['::1', false],
  ])('with two ranges allowed, decides on %s: %s', (address, allowed) => {
    expect(mayCall(address, ['10.1.0.0/16', 'fd00::/8'])).toBe(allowed);
  });
});

describe('isCidr', () => {
  it.each(
    Object.entries({
      '10.0.0.0/8': true,
      '::1/128': true,
      '10.0.0.0': false,
      '10/8': false,
      '10.0.0.0/33': false,
    }),
  )('says of %s: %s', (text, valid) => {
    expect(isCidr(text)).toBe(valid);
  });
});
