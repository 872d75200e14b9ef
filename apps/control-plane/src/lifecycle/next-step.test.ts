import { describe, expect, it } from '@jest/globals';
import { nextStep } from './next-step';
import { mayReclaim } from './orphans';

const NOW = Date.parse('2030-01-01T12:00:00Z');
const MINUTE = 60_000;
const iso = (ms: number) => new Date(ms).toISOString();
const OWNER = { name: 'owner', id: 'o', role: 'admin' };
const BUILD = { version: '1.33', ca: 0, trustsNextCa: false, addresses: 'here' };
const NAMED = { id: 'i', address: 'https://there' };
const INSTANCE = { ...NAMED, startedAt: NOW - MINUTE, build: BUILD };
const APPLIED = {
  type: 'TenantBootstrapped',
  status: 'True',
  reason: 'Applied',
  message: "The tenant has its grants, the add-ons and the operator's manifest (digest).",
  observedGeneration: 1,
};
const ATTEMPT = { at: NOW - MINUTE, generation: 1, grants: ['o'], failures: 0, revocation: { erased: 0 } };
const ASLEEP = {
  phase: 'Unavailable',
  reason: 'asleep',
  instance: undefined,
  asleepSince: iso(NOW - MINUTE),
};
const STOPPED = { held: false, instance: undefined };
const NODE = { spec: {}, status: {} };

/** The step for a cluster that has been Ready for a minute, but for these differences. */
function step({
  metadata = {},
  spec = {},
  status = {},
  history = {},
  found = {},
  ...observed
}: any = {}): any {
  const cluster: any = {
    metadata: { generation: 1, ...metadata },
    spec: { running: true, version: '1.33', grants: [OWNER], ...spec },
    status: {
      phase: 'Ready',
      url: 'url',
      version: '1.33',
      instance: NAMED,
      grants: ['o'],
      conditions: [APPLIED],
      ...status,
    },
  };
  return nextStep(cluster, {
    ...{
      now: NOW,
      url: 'url',
      addresses: 'here',
      sleepAfterMs: 10 * MINUTE,
      bootstrapDigest: 'digest',
      claims: [],
      crashes: [],
    },
    ...{ held: true, instance: INSTANCE, found: { ready: true, ...found } },
    history: { readySince: NOW - MINUTE, changedAt: NOW - MINUTE, bootstrap: ATTEMPT, ...history },
    ...observed,
  });
}
const reports = (status: object) => ({ do: 'report', status });

describe('a start', () => {
  const waking = { ...STOPPED, status: { ...ASLEEP, usedUntil: iso(NOW) } };

  it('waits for a start slot, and reports that', () => {
    expect(step(waking)).toEqual({ do: 'acquire-start-slot' });
    expect(step({ ...waking, found: { startSlot: 'Full.' } })).toMatchObject({
      do: 'announce',
      status: { message: 'The control plane is waiting to start. Full.' },
    });
    expect(step({ ...waking, found: { startSlot: 'Full.', announced: true } })).toMatchObject({
      do: 'wait',
      inStartQueue: true,
    });
  });

  it('is announced first, and goes on if that could not be written', () => {
    expect(step({ ...waking, found: { startSlot: true } })).toMatchObject({
      do: 'announce',
      status: { phase: 'Initializing', reason: undefined, asleepSince: undefined },
    });
    expect(step({ ...waking, found: { startSlot: true, announced: true } })).toEqual({
      do: 'start',
      build: BUILD,
    });
  });

  it('that fails is reported, and stays so while it is tried again', () => {
    const failing = { phase: 'Unavailable', reason: 'failing', message: 'No keys.', instance: undefined };
    expect(step({ ...waking, found: { startError: 'No keys.' } })).toMatchObject(reports(failing));
    expect(step({ ...STOPPED, status: failing, found: { startError: 'No keys.' } })).toEqual({
      do: 'fail',
      error: 'No keys.',
    });
    expect(step({ ...STOPPED, status: failing, found: { startSlot: true } }).do).toBe('start');
  });

  it('does not happen while an unmanaged API server serves the cluster', () => {
    expect(step(STOPPED)).toEqual({ do: 'check-for-unmanaged-server' });
    expect(step({ ...STOPPED, found: { unmanagedServer: true } })).toMatchObject(
      reports({ reason: 'failing', instance: NAMED }),
    );
    expect(step({ ...STOPPED, found: { unmanagedServer: false } })).toEqual({ do: 'acquire-start-slot' });
  });

  it('does not happen while a backup is being restored', () => {
    const restoring = { ...STOPPED, spec: { restoring: true } };
    const { status } = step(restoring);
    expect(step({ ...restoring, status })).toEqual({ do: 'wait' });
  });

  it.each([
    [
      'certificates are half a year old',
      { instance: { ...INSTANCE, startedAt: NOW - 183 * 1_440 * MINUTE } },
    ],
    ["operator's addresses have changed", { addresses: 'elsewhere' }],
    [
      'port was taken',
      {
        crashes: [{ at: 0, message: 'address already in use' }],
        status: { lastFailure: { at: iso(0), message: 'address already in use' } },
      },
    ],
  ])('is repeated when its %s, and the old control plane serves until a slot is free', (_, change) => {
    expect(step({ ...change, found: { startSlot: 'Full.' } })).toMatchObject({
      do: 'wait',
      inStartQueue: true,
    });
    expect(step({ ...change, found: { startSlot: true } })).toMatchObject({
      do: 'announce',
      status: { instance: undefined },
    });
    expect(step({ ...change, found: { startSlot: true, announced: true } })).toEqual({ do: 'stop' });
  });
});

describe('Ready', () => {
  it('needs an API server that answers', () => {
    expect(step({ found: { ready: false } })).toMatchObject(reports({ reason: 'failing' }));
    expect(step({ found: { ready: false }, history: { readySince: undefined } })).toMatchObject({
      do: 'wait',
      inStartQueue: true,
    });
  });

  it.each([
    ['a new generation', { metadata: { generation: 2 } }],
    ['another cluster or manifest', { bootstrapDigest: 'other' }],
    ['a grant that has expired', { spec: { grants: [{ ...OWNER, expiresAt: iso(NOW) }] } }],
  ])('needs a bootstrap for %s', (_, change) => {
    const woken = { history: { readySince: NOW, bootstrap: undefined } };
    expect(step(woken).do).toBe('wait');
    expect(step({ ...woken, ...change })).toEqual({ do: 'bootstrap' });
  });

  it('applies the add-ons again every 30 minutes, and outlasts a failure of that', () => {
    expect(step({ claims: [NODE] })).toEqual({ do: 'wait', until: ATTEMPT.at + 30 * MINUTE });
    expect(step({ claims: [NODE], now: ATTEMPT.at + 30 * MINUTE })).toEqual({ do: 'bootstrap' });
    const failed = { ...ATTEMPT, at: NOW, failures: 1, error: 'Blocked.' };
    expect(step({ history: { bootstrap: failed } })).toEqual({ do: 'wait', until: NOW + 200 });
  });

  it.each([
    [{ erased: 1 }, 'Ready', 'ServiceAccountErasedAtWake'],
    [{ erased: 0 }, 'Ready', 'ServiceAccountAbsent'],
    [{ error: 'Not read.' }, 'Initializing', 'ServiceAccountNotErased'],
  ])('after a wake that settled a revocation with %j is %s, with %s', (revocation, phase, reason) => {
    const status = { phase: 'Initializing', instance: undefined, grants: ['gone', 'o'] };
    expect(step({ status, history: { bootstrap: { ...ATTEMPT, revocation } } })).toMatchObject(
      reports({ phase, instance: NAMED, revocation: { reason } }),
    );
  });
});

describe('sleep', () => {
  const later = NOW + 10 * MINUTE;
  const quiet = { now: later, found: { idle: { since: NOW } } };

  it('is written only if nobody wrote meanwhile, and before the stop', () => {
    expect(step(quiet)).toMatchObject({
      ...reports({ ...ASLEEP, asleepSince: iso(later) }),
      ifUnchanged: true,
    });
    expect(step({ status: ASLEEP })).toEqual({ do: 'stop' });
    expect(step({ ...STOPPED, status: ASLEEP })).toEqual({ do: 'wait' });
  });

  it.each([
    ['a request', { status: { usedUntil: iso(NOW + 1) } }],
    ['a node', { claims: [NODE] }],
    ['a node that has just gone', { claims: [{ status: { teardown: 'Done', endedAt: iso(NOW + 1) } }] }],
    ['demand', { found: { idle: {} } }],
    ['demand that has just ended', { found: { idle: { since: NOW + 1 } } }],
    ['demand that is not known', { found: { idle: 'unknown' } }],
    ['a CronJob that is nearly due', { found: { idle: { since: NOW, nextRun: later + 10_000 } } }],
    ['a change of its spec', { history: { changedAt: NOW + 1 } }],
    ['never', { sleepAfterMs: Infinity }],
  ])('is put off by %s', (_, change) => {
    expect(step({ ...quiet, ...change }).do).toBe('wait');
  });

  it.each([
    ['a use', { status: { ...ASLEEP, usedUntil: iso(NOW) } }],
    ['a NodeClaim that raced with it', { claims: [NODE] }],
    ['never', { sleepAfterMs: Infinity }],
    ['a rotation', { spec: { caGeneration: 1 } }],
  ])('ends with %s', (_, change) => {
    expect(step({ ...STOPPED, status: ASLEEP, ...change })).toEqual({ do: 'acquire-start-slot' });
  });
});

describe('the shutdown', () => {
  const deleting = { metadata: { deletionTimestamp: iso(NOW) } };
  const draining = { phase: 'Draining', instance: undefined };

  it('of a cluster that is switched off waits for its nodes', () => {
    expect(step({ spec: { running: false }, claims: [NODE] }).do).toBe('wait');
    expect(step({ spec: { running: false } })).toMatchObject(reports({ reason: 'off', instance: undefined }));
  });

  it('of a deleted one takes its nodes, its programs and its data, in that order', () => {
    expect(step({ ...deleting, claims: [NODE] })).toMatchObject(
      reports({ phase: 'Draining', instance: NAMED }),
    );
    expect(step(deleting)).toMatchObject(reports(draining));
    expect(step({ ...deleting, status: draining })).toEqual({ do: 'stop' });
    expect(step({ ...deleting, ...STOPPED, status: draining })).toEqual({ do: 'erase' });
  });

  it('of a draining one is never reversed', () => {
    const { status } = step({ ...STOPPED, status: draining });
    expect(status).toMatchObject({ phase: 'Draining', message: expect.stringContaining('only be deleted') });
    expect(step({ ...STOPPED, status })).toEqual({ do: 'wait' });
  });

  const listed = (...ids: string[]): any => ids.map((id) => ({ spec: { id } }));
  it.each([
    [true, 5, listed('a'.repeat(20))],
    [false, 4.9, listed('a'.repeat(20))],
    [false, 60, []],
    [false, 60, 'unknown'],
    [false, 60, listed('a'.repeat(20), '')],
  ])(
    'of a vanished one frees its port: %s after %d minutes with the list %j',
    (expected, minutes, clusters) => {
      expect(mayReclaim(NOW, clusters, NOW + minutes * MINUTE)).toBe(expected);
    },
  );
});

describe('an upgrade', () => {
  const at = (name: string, more = {}) => ({
    spec: { version: '1.34' },
    status: { upgrade: { to: '1.34', step: name } },
    ...more,
  });
  const atNewVersion = { instance: { ...INSTANCE, build: { ...BUILD, version: '1.34' } } };
  const failed = (reason: string) =>
    reports({ version: '1.33', upgrade: { step: 'Failed' }, upgraded: { reason } });

  it.each(['1.32', '1.35'])('to %s is refused, even if it is written into the resource', (version) => {
    expect(step({ spec: { version } })).toMatchObject(failed('Refused'));
  });

  it('starts nothing new without a backup', () => {
    expect(step({ spec: { version: '1.34' } })).toMatchObject(reports({ upgrade: { step: 'BackingUp' } }));
    expect(step(at('BackingUp'))).toEqual({ do: 'back-up' });
    expect(step(at('BackingUp', { found: { backup: { error: 'Disk full.' } } }))).toMatchObject(
      failed('BackupFailed'),
    );
  });

  it('serves, starts and stops at the old version while its backup runs', () => {
    const found = { backup: 'running' };
    expect(step(at('BackingUp', { found }))).toMatchObject({ do: 'wait' });
    const stopped = {
      ...STOPPED,
      found: { ...found, unmanagedServer: false, startSlot: true, announced: true },
    };
    expect(step(at('BackingUp', stopped))).toMatchObject({ do: 'start', build: { version: '1.33' } });
    expect(step(at('BackingUp', { spec: { version: '1.34', running: false } }))).toMatchObject(
      reports({ reason: 'off' }),
    );
  });

  it('outdates the nodes only once the new programs have kept running', () => {
    expect(step(at('Starting', { ...atNewVersion, history: { readySince: NOW } }))).toEqual({
      do: 'wait',
      until: NOW + 3_000,
    });
    expect(step(at('Starting', atNewVersion))).toMatchObject(
      reports({ version: '1.34', nodeGeneration: 1, upgrade: undefined }),
    );
  });

  it.each([
    { crashes: [{ program: 'kube-scheduler', at: NOW, message: 'It ended.' }] },
    { now: NOW + 2 * MINUTE, found: { ready: false }, history: { readySince: undefined } },
  ])('fails with %j', (trouble) => {
    expect(step(at('Starting', { ...atNewVersion, ...trouble }))).toMatchObject(failed('StartFailed'));
  });

  it('that failed goes back to the old version, and is not tried again', () => {
    const found = { unmanagedServer: false, startSlot: true, announced: true };
    expect(step(at('Failed', { ...STOPPED, found }))).toEqual({ do: 'start', build: BUILD });
    expect(step(at('Failed')).do).toBe('wait');
  });
});

it('keeps the old CA for as long as a node has a certificate from it', () => {
  const replacing = {
    instance: { ...INSTANCE, build: { ...BUILD, trustsNextCa: true } },
    status: { nodeGeneration: 1, caRotation: { to: 1, step: 'ReplacingNodes' } },
  };
  expect(step({ ...replacing, claims: [NODE] }).do).toBe('wait');
  expect(step({ ...replacing, claims: [{ ...NODE, spec: { nodeGeneration: 1 } }] })).toMatchObject(
    reports({ caRotation: { step: 'Retiring' } }),
  );
});
