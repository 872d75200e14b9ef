import { Module } from '@nestjs/common';
import { HeapShrinker } from './heap-shrinker';

@Module({ providers: [HeapShrinker] })
export class HeapModule {}
