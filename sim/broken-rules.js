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
    seed: 42,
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
    seed: 9,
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
    seed: 1,
  },
  'graces-ignore-our-outage': {
    file: 'apps/node-market/src/lifecycle/next-step.ts',
    sound: 'connectedSince === undefined',
    broken: 'false',
    check: 'unknown is not absent',
    seed: 21,
  },
  'failed-guests-are-kept': {
    file: 'apps/node-market/src/contracts/termination.ts',
    sound: "phase !== 'Terminated'",
    broken: "phase === 'Active'",
    check: 'no guest left',
    seed: 40,
  },
  'written-releases-are-confirmed': {
    file: 'apps/node-market/src/contracts/record-release.ts',
    sound: 'report?.ended !== undefined',
    broken: 'event',
    check: 'no guest left',
    seed: 45,
  },
  'unanswered-accepts-are-forgotten': {
    file: 'apps/node-market/src/contracts/acceptance.ts',
    sound: 'withUnconfirmed(attempt, this.clock.now() + LATE_RECEIPT_MS)',
    broken: '(winner.endpoint ? withUnconfirmed(attempt, this.clock.now() + LATE_RECEIPT_MS) : doubts)',
    check: 'one guest',
    seed: 24,
  },
  'any-architecture-is-asked-again': {
    file: 'apps/node-market/src/bidders/exclusions.ts',
    sound: '(unsupportedArchitecture)',
    broken: 'false',
    check: 'allowed bidders',
    seed: 361,
  },
  'back-off-lasts-a-day': {
    file: 'apps/node-market/src/nodeclaims/backoff.ts',
    sound: 'Math.min(CAP_MS, FIRST_MS * 2 ** (rounds - 1))',
    broken: '86_400_000',
    check: 'pods run',
    seed: 2,
  },
};
