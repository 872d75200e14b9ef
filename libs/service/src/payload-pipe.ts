import { parsePayload, type PayloadClass } from '@ebbtide/sdk';
import type { PipeTransform } from '@nestjs/common';

/**
 * Takes the payload class as an argument. A pipe that read it from decorator metadata would silently stop validating in
 * a build that does not emit that metadata.
 */
export function validated<T extends object>(type: PayloadClass<T>, ifAbsent?: T): PipeTransform<unknown, T> {
  return { transform: (value = ifAbsent) => parsePayload(type, value) };
}
