import {
  keyOf,
  MutatingWebhookConfigurations,
  Services,
  ValidatingWebhookConfigurations,
} from '@ebbtide/controller-kit';
import { isDeleting } from '@ebbtide/sdk';
import type { Watch } from '../watch-with';
import { APIServices, lacksPods, type Extensions, type Subject } from './stuck-objects';

/**
 * Reads a cluster's APIServices, webhooks and Services. Each is watched only once an object may be stuck on one. An
 * informer that has not synced lists nothing, and triggers another plan when it syncs.
 */
export function extensionsOf(watch: Watch, subject: Subject, hasNotDemand: boolean): Extensions {
  const { namespaces = [], workloads = [] } = subject;
  const configurations =
    hasNotDemand && workloads.some(lacksPods)
      ? [...watch(ValidatingWebhookConfigurations).list(), ...watch(MutatingWebhookConfigurations).list()]
      : [];
  return {
    apiServices: namespaces.some(isDeleting) ? watch(APIServices).list() : [],
    webhooks: configurations.flatMap(({ webhooks = [] }) => webhooks),
    selectorOf: (service) => watch(Services).get(keyOf(service))?.spec?.selector,
  };
}
