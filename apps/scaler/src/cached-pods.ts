import { Pods, type CachedKind } from '@ebbtide/controller-kit';
import { trimPod, type Pod } from '@ebbtide/pods';

/** Pods, with only the fields that the scaler and the planner read. */
export const CachedPods: CachedKind<Pod> = { ...Pods, trim: trimPod };
