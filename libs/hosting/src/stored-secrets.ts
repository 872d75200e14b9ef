import { isConflict, Secrets, type KubeClient } from '@ebbtide/controller-kit';
import { ANNOTATIONS, LABELS, type ClusterRef, type KubeObject } from '@ebbtide/sdk';
import type { Secret } from 'kubernetes-types/core/v1';

const FORMAT = '1';

/** The metadata of a Secret or ConfigMap in which we store something. */
export function storedMetadata(
  namespace: string,
  name: string,
  purpose: string,
): NonNullable<KubeObject['metadata']> {
  return {
    namespace,
    name,
    labels: { [LABELS.purpose]: purpose },
    annotations: { [ANNOTATIONS.format]: FORMAT },
  };
}

export function checkFormat({ metadata }: KubeObject): void {
  const format = metadata?.annotations?.[ANNOTATIONS.format];
  if (format === FORMAT) return;
  throw new Error(
    `${metadata?.namespace ?? ''}/${metadata?.name ?? ''} has format ${format ?? 'none'}, and this version reads only ${FORMAT}.`,
  );
}

/** A Secret of the hosting cluster whose keys are the fields of T. */
export class StoredSecret<T extends { [K in keyof T]: string }> {
  constructor(
    private readonly namespace: string,
    private readonly name: string,
    private readonly purpose: string,
  ) {}

  async read(api: KubeClient): Promise<T | undefined> {
    const secret = await api.get(Secrets, { namespace: this.namespace, name: this.name });
    return secret && fieldsOf<T>(secret);
  }

  async write(api: KubeClient, value: T, more?: KubeObject['metadata']): Promise<void> {
    const object = this.object(value);
    await api.apply(Secrets, { ...object, metadata: { ...object.metadata, ...more } }, 'ebbtide');
  }

  /** Changes only these fields, and fails if the Secret does not exist. */
  async patch(api: KubeClient, fields: Record<string, string>): Promise<void> {
    await api.patch(
      Secrets,
      { namespace: this.namespace, name: this.name },
      { data: recode(fields, 'utf8', 'base64') },
    );
  }

  /** Atomically changes these fields if the Secret exists and `holds` is true of it. Returns whether it did. */
  async patchIf(api: KubeClient, holds: (value: T) => boolean, fields: Partial<T>): Promise<boolean> {
    const secret = await api.get(Secrets, { namespace: this.namespace, name: this.name });
    if (!secret?.metadata || !holds(fieldsOf<T>(secret))) return false;
    const data = recode(fields as Record<string, string>, 'utf8', 'base64');
    try {
      await api.patch(Secrets, secret.metadata, {
        metadata: { resourceVersion: secret.metadata.resourceVersion },
        data,
      });
      return true;
    } catch (error) {
      if (!isConflict(error)) throw error;
      return this.patchIf(api, holds, fields);
    }
  }

  /** If several processes create the Secret at once, all of them get the value that was stored. */
  async readOrCreate(api: KubeClient, make: () => Promise<T>): Promise<T> {
    const stored = await this.read(api);
    if (stored) return stored;
    const value = await make();
    try {
      await api.create(Secrets, this.object(value));
      return value;
    } catch (error) {
      if (!isConflict(error)) throw error;
      return this.readOrCreate(api, make);
    }
  }

  delete(api: KubeClient): Promise<void> {
    return api.delete(Secrets, { namespace: this.namespace, name: this.name });
  }

  private object(value: T): Secret {
    return {
      metadata: storedMetadata(this.namespace, this.name, this.purpose),
      data: recode(value, 'utf8', 'base64'),
    };
  }
}

function recode(
  fields: Record<string, string>,
  from: BufferEncoding,
  to: BufferEncoding,
): Record<string, string> {
  return Object.fromEntries(
    Object.entries(fields).map(([key, text]) => [key, Buffer.from(text, from).toString(to)]),
  );
}

export function fieldsOf<T>(secret: Secret): T {
  checkFormat(secret);
  return recode(secret.data ?? {}, 'base64', 'utf8') as T;
}

/** The Secret with the CA and client certificate that the services use to call a tenant's API server. */
export function accessSecret({
  namespace,
  id,
}: ClusterRef): StoredSecret<{ ca: string; cert: string; key: string }> {
  return new StoredSecret(namespace, `cluster-${id}-access`, 'cluster-access');
}
