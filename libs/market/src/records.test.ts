import { expect, it } from '@jest/globals';
import { parseAtUri } from './records';

it.each(['.', '..'])('refuses the record key %s, as atproto does', (rkey) => {
  expect(() => parseAtUri(`at://did:web:a/b/${rkey}`)).toThrow('is not the at-uri of a record');
});
