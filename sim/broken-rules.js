/**
 * Rules that `npm run simulate -- NAME@SEEDS` breaks in the real code. In `file`, the expression `sound` gives way to `broken`, and
 * `check` must then fail. The test looks for that from `seed` on.
 * @type {Record<string, { file: string, sound: string, broken: string, check: string, seed: number }>}
 */
export const BROKEN_RULES = {
  'any-key-joins': {
    file: 'apps/node-market/src/admission/admission.controller.ts',
    sound: 'latest.status.key === key',
    broken: 'latest.status.key',
    check: 'one guest',
    seed: 91,
  },
  'stale-commands-rent': {
    file: 'apps/node-market/src/provisioning/provisioning.controller.ts',
    sound: 'lastSequence(claims) !== after',
    broken: 'false',
    check: 'limits',
    seed: 4,
  },
  'drains-delete-pods': {
    file: 'apps/node-market/src/drain/drain.ts',
    sound: "(mode === 'Deadline')",
    broken: 'true',
    check: 'disruption budgets',
    seed: 31,
  },
  'pods-end-unmarked': {
    file: 'libs/controller-kit/src/pod-disruption.ts',
    sound: "status?.phase === 'Succeeded'",
    broken: 'true',
    check: 'disruption target',
    seed: 1,
  },
  'failed-lists-are-empty': {
    file: 'apps/node-market/src/drain/drain.ts',
    sound: 'await podsOn(api, name)',
    broken: 'await podsOn(api, name).catch(() => [])',
    check: 'unknown is not absent',
    seed: 198,
  },
  'graces-ignore-our-outage': {
    file: 'apps/node-market/src/lifecycle/next-step.ts',
    sound: 'connectedSince === undefined',
    broken: 'false',
    check: 'unknown is not absent',
    seed: 16,
  },
  'failed-guests-are-kept': {
    file: 'apps/node-market/src/contracts/termination.ts',
    sound: "phase !== 'Terminated'",
    broken: "phase === 'Active'",
    check: 'no guest left',
    seed: 25,
  },
  'back-off-lasts-a-day': {
    file: 'apps/node-market/src/nodeclaims/backoff.ts',
    sound: 'Math.min(CAP_MS, FIRST_MS * 2 ** (rounds - 1))',
    broken: '86_400_000',
    check: 'pods run',
    seed: 5,
  },
};
