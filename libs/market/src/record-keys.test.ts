import { createHash } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { bidKey, keyBindingKey, rbacKey, receiptKey, eventKeys } from './record-keys';

const ref = { uri: 'at://did:web:a.test/x.y.z/3k', cid: 'bafy' };
const hash = (text: string, length: number) =>
  createHash('sha256').update(text).digest('hex').slice(0, length);

describe('record keys', () => {
  it.each([
    ['a bid', bidKey('did:web:b.test', ref), `bid-${hash(`did:web:b.test\0${ref.uri}#bafy`, 20)}`],
    ['a receipt', receiptKey(ref), `receipt-${hash(`${ref.uri}\nbafy`, 32)}`],
    [
      'a termination',
      eventKeys('terminated', 'u').payload,
      `termination-payload-${hash('terminated:u', 32)}`,
    ],
    ['its event', eventKeys('terminated', 'u').event, `termination-event-${hash('event:terminated:u', 32)}`],
    ['a grant', rbacKey(ref.uri), 'node.3k'],
  ])('of %s have the form that peers compute', (_, key, expected) => {
    expect(key).toBe(expected);
  });

  it('of a key binding are 32 characters of base58, one for each key', () => {
    expect(keyBindingKey('did:a', 'one')).toMatch(/^[1-9A-HJ-NP-Za-km-z]{32}$/);
    expect(keyBindingKey('did:a', 'one')).not.toBe(keyBindingKey('did:a', 'two'));
  });

  it.each(['', 'at://a.test/x.y.z/3k', 'at://did:web:a.test/x.y.z', `${ref.uri}/more`])(
    'are not made from %j',
    (uri) => {
      expect(() => rbacKey(uri)).toThrow('is not the at-uri of a record');
    },
  );
});
