import { KubeError, Namespaces, type KubeClient } from '@ebbtide/controller-kit';
import { isDeleting } from '@ebbtide/sdk';

export function isForbidden(error: unknown): boolean {
  return error instanceof KubeError && error.status === 403;
}

/**
 * Deletes objects in an account's namespace. A namespace that is being deleted loses our RoleBindings first, and then
 * those objects too, so a refusal there counts as success.
 */
export async function deleteInNamespace(
  api: KubeClient,
  name: string,
  remove: () => Promise<unknown>,
): Promise<void> {
  await remove().catch(async (error: unknown) => {
    const namespace = isForbidden(error) && (await api.get(Namespaces, { name }));
    if (!namespace || !isDeleting(namespace)) throw error;
  });
}
