import { describe, expect, it } from '@jest/globals';
import { SUBJECT_TEMPLATE, workloadSubject } from './workload-subject';

const parts = { bidder: 'did:plc:bbb', requester: 'did:plc:rrr', role: 'node' };

describe('workloadSubject', () => {
  it('fills in the last segment of each DID, and the role', () => {
    expect(workloadSubject(SUBJECT_TEMPLATE, parts)).toBe('actx:bbb:plc:rrr:role:node');
  });

  it('takes a role literally', () => {
    expect(workloadSubject('{role}', { ...parts, role: '$&{actx}' })).toBe('$&{actx}');
  });

  it('refuses a template that would give every guest the same subject', () => {
    expect(() => workloadSubject('actx:{actx}', parts)).toThrow('has no {role}');
  });
});
