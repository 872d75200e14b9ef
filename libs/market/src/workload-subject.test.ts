import { describe, expect, it } from '@jest/globals';
import { SUBJECT_TEMPLATE, workloadSubject } from './workload-subject';

const parts = { bidder: 'did:plc:bbb', requester: 'did:plc:rrr', role: 'node' };

describe('workloadSubject', () => {
  it('fills in the last segment of each DID, and the role', () => {
    expect(workloadSubject(SUBJECT_TEMPLATE, parts)).toBe('actx:bbb:plc:rrr:role:node');
  });

  it.each([
    ['team-7', 'team-7'],
    ['{role}', '{role}'],
    ['', 'bbb'],
    [null, 'bbb'],
  ])("fills in the configuration's actx %j as %s", (actx, filled) => {
    expect(workloadSubject(SUBJECT_TEMPLATE, { ...parts, actx })).toBe(`actx:${filled}:plc:rrr:role:node`);
  });

  it.each([7, {}, 'x'.repeat(257)])('refuses an actx that is not short text', (actx) => {
    expect(() => workloadSubject(SUBJECT_TEMPLATE, { ...parts, actx })).toThrow('actx must be text');
  });

  it('takes a role literally', () => {
    expect(workloadSubject('{role}', { ...parts, role: '$&{actx}' })).toBe('$&{actx}');
  });

  it('refuses a template that would give every guest the same subject', () => {
    expect(() => workloadSubject('actx:{actx}', parts)).toThrow('has no {role}');
  });
});
