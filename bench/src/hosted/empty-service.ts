// The baseline for memory: a Nest service on Fastify with one route, and nothing else.
import 'reflect-metadata';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';

@Controller()
class EmptyController {
  @Get('healthz')
  health(): object {
    return { ok: true };
  }
}

@Module({ controllers: [EmptyController] })
class EmptyModule {}

await (await NestFactory.create(EmptyModule, new FastifyAdapter(), { logger: false })).listen(0, '127.0.0.1');
