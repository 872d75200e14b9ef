import { validateHeaderValue } from 'node:http';
import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { fuzz, mutatedJson, mutatedText } from '#fuzz';
import { HEADERS, parseDialRequest } from './protocol';

const requests = fc.record({ id: fc.uuid(), host: fc.ipV4(), port: fc.integer({ min: 1, max: 65_535 }) });
const lineOf = (value: unknown) => JSON.stringify(value);

fuzz(
  'a request to dial comes back, and no part of its line does',
  fc.tuple(requests, fc.nat()),
  ([request, at]) => {
    const line = lineOf(request);
    expect(parseDialRequest(line)).toEqual(request);
    expect(parseDialRequest(line.slice(0, at % line.length))).toBeUndefined();
  },
);

fuzz(
  'a mutated request to dial is ignored, or can be dialled and answered',
  fc.oneof(mutatedJson(requests).map(lineOf), mutatedText(requests.map(lineOf))),
  (line) => {
    const request = parseDialRequest(line);
    if (!request) return;
    expect(request).toEqual({
      id: expect.any(String),
      host: expect.any(String),
      port: request.port & 0xffff || 1,
    });
    validateHeaderValue(HEADERS.dial, request.id);
  },
);
