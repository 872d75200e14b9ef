import { Is, IsLike, IsName } from '../payload';
import {
  DIGEST_PATTERN,
  IMAGE_LIMITS,
  IMAGE_NAME_HINT,
  parseImageName,
  type ImageBlob,
  type NamedImage,
} from './images';

function isName(value: unknown): boolean {
  return typeof value === 'string' && parseImageName(value) !== undefined;
}

function IsListWithDigests(
  max: number,
  key: string,
  holds: (value: unknown) => boolean,
  expected: string,
): PropertyDecorator {
  const isItem = (item: Record<string, unknown> | null): boolean =>
    typeof item?.['digest'] === 'string' && DIGEST_PATTERN.test(item['digest']) && holds(item[key]);
  return Is(
    `a list of 1 to ${max} objects, each with a SHA-256 digest and ${expected}`,
    (value) => Array.isArray(value) && value.length > 0 && value.length <= max && value.every(isItem),
  );
}

export class ImageLoadRequest {
  /** Each image's name, and the digest of its manifest. */
  @IsListWithDigests(IMAGE_LIMITS.names, 'name', isName, `a name, which is ${IMAGE_NAME_HINT}`)
  images!: NamedImage[];
  /** The manifests, configurations and layers of those images. */
  @IsListWithDigests(
    IMAGE_LIMITS.blobs,
    'size',
    (size) => Number.isSafeInteger(size) && Number(size) >= 0,
    'a size in bytes',
  )
  blobs!: ImageBlob[];
}

export class ImageLoadPath {
  @IsName() name!: string;
  @IsLike(/^[0-9a-f]{32}$/, 'the id of a load') load!: string;
}

export class ImageBlobPath extends ImageLoadPath {
  @IsLike(DIGEST_PATTERN, 'a SHA-256 digest') digest!: string;
}

export class ImageDeletion {
  /** The image's name. */
  @Is(IMAGE_NAME_HINT, isName) image!: string;
}
