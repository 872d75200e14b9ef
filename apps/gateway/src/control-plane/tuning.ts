import type { ProgramName } from './runtime';

export type Flags = Record<string, string | number | boolean>;

/** What makes a control plane start sooner or take less memory. None of it changes what it does. */
export const TUNING: Record<ProgramName, { flags: Flags; env: Record<string, string> }> = {
  'kube-apiserver': { flags: {}, env: {} },
  'kube-controller-manager': { flags: {}, env: {} },
  'kube-scheduler': { flags: {}, env: {} },
};
