import { IngressClasses, ifConflict, type KubeClient } from '@ebbtide/controller-kit';
import { INGRESS_CLASS } from '@ebbtide/sdk';

const IS_DEFAULT = 'ingressclass.kubernetes.io/is-default-class';

/**
 * Kubernetes gives a new Ingress the newest of several default classes, so ours is not marked default if the tenant
 * has chosen another. An existing Ingress gets no class from this, and so is not published.
 */
export async function createIngressClass(api: KubeClient): Promise<void> {
  const { name, controller } = INGRESS_CLASS;
  const { items } = await api.list(IngressClasses);
  if (items.some(({ metadata }) => metadata?.name === name)) return;
  const isDefault = !items.some(({ metadata }) => metadata?.annotations?.[IS_DEFAULT] === 'true');
  await api
    .create(IngressClasses, {
      metadata: { name, annotations: { [IS_DEFAULT]: String(isDefault) } },
      spec: { controller },
    })
    .catch(ifConflict);
}
