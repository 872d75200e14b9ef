import { SharedClustersModule } from '@ebbtide/clusters';
import { Module } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { ImagesModule } from './images/images.module';
import { LifecycleModule } from './lifecycle/lifecycle.module';
import { LogsModule } from './logs/logs.module';

@Module({ imports: [SharedClustersModule, ImagesModule, LifecycleModule, LogsModule] })
export class AppModule {
  constructor({ httpAdapter }: HttpAdapterHost) {
    // The controllers read these request bodies as streams, so Fastify must not parse them.
    httpAdapter
      .getInstance<FastifyInstance>()
      .addContentTypeParser('application/octet-stream', (_, __, done) => done(null));
  }
}
