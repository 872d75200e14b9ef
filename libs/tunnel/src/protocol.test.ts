import { expect, it } from '@jest/globals';
import { parseDialRequest } from './protocol';

it.each(['{"id":"a","host":"}', '{"id":"a","host":"b","port":null}', '{"id":"a","host":"b","port":65536}'])(
  'ignores the control line %s',
  (line) => expect(parseDialRequest(line)).toBeUndefined(),
);
