import type { NodeClaimStatus } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { withReport } from './agent-report';

const at = (ms: number) => new Date(ms).toISOString();
const NOW = 60_000;
const booting: NodeClaimStatus = { phase: 'Running' };
const ready: NodeClaimStatus = { ...booting, steps: [{ step: 'ready', at: at(20_000) }] };
const agentLog = { at: at(NOW), lines: ['line'] };
const agentFailure = { at: at(NOW), message: 'No space' };
const failedAt = (ms: number) => ({ ...ready, agentFailure: { at: at(ms), message: 'Earlier' } });

it.each<[string, NodeClaimStatus, number | undefined, object]>([
  ['the log and the failure before the node is Ready', booting, undefined, { agentLog, agentFailure }],
  ['only the failure afterwards', ready, NOW, { agentFailure }],
  ['nothing for a token from before the node was Ready', ready, 19_000, {}],
  ['nothing for a token of unknown age', ready, undefined, {}],
  ['no failure soon after another', failedAt(NOW - 9_999), NOW, {}],
  ['a later failure', failedAt(NOW - 10_000), NOW, { agentFailure }],
])('keeps %s', (_, status, issuedAt, added) => {
  const report = { lines: ['line'], failure: 'No space' };
  expect(withReport(status, report, issuedAt, NOW)).toEqual({ ...status, ...added });
});
