import { INGRESS_CLASS } from '@ebbtide/sdk';
import type { Ingress, IngressClass } from 'kubernetes-types/networking/v1';
import { LEGACY_CLASS } from './annotations';
import type { Problem } from './desired-route';

export const NO_CLASS: Problem = {
  reason: 'NoIngressClass',
  message: `Ebbtide does not serve an Ingress that has no class. To publish this one, set its spec.ingressClassName to ${INGRESS_CLASS.name}.`,
};

/** The deprecated annotation takes precedence over the field, as Kubernetes asks of a controller. */
export function classOf({ metadata, spec }: Ingress): string | undefined {
  return metadata?.annotations?.[LEGACY_CLASS] ?? spec?.ingressClassName;
}

/**
 * An Ingress without a class is not ours. Kubernetes gives every new one the default class, so such an Ingress is older
 * than our class, and its author did not ask for it to be on the internet.
 */
export function isOurs(ingress: Ingress, classes: { get(name: string): IngressClass | undefined }): boolean {
  const name = classOf(ingress);
  const found = name === undefined ? undefined : classes.get(name);
  return found ? found.spec?.controller === INGRESS_CLASS.controller : name === INGRESS_CLASS.name;
}
