import type { Step } from '@ebbtide/sdk';

/** Adds the steps that are not recorded yet, and keeps all in the order of their times. */
export function mergeSteps(steps: Step[] = [], more: Step[] = []): Step[] {
  const added = more.filter((next) => !steps.some(({ step }) => step === next.step));
  return [...steps, ...added].sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
}

export function withStep(steps: Step[] | undefined, step: Step['step'], now: number): Step[] {
  return mergeSteps(steps, [{ step, at: new Date(now).toISOString() }]);
}
