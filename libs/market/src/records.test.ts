import { expect, it } from '@jest/globals';
import { parseAtUri } from './records';

it.each(['.', '..'])('refuses the record key %s, as atproto does', (rkey) => {
  expect(() => parseAtUri(`at://did:web:a/b/${rkey}`)).toThrow('is not the at-uri of a record');
});

it('splits an at-uri into its author, collection and record key', () => {
  expect(parseAtUri('at://did:web:a.test%3A8443/a.b/.k')).toEqual({
    did: 'did:web:a.test%3A8443',
    nsid: 'a.b',
    rkey: '.k',
  });
});
