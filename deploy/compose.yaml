# One machine: PostgreSQL, Redis, and a scheduler with its own Ray. See docs/deployment.md.
name: irisgrid

services:
  irisgrid:
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [serve, "postgresql://irisgrid@postgres/irisgrid", --http, "0.0.0.0:8080"]
    environment:
      IRISGRID_REDIS: redis://redis:6379
      IRISGRID_REDIS_PASSWORD: ${REDIS_PASSWORD:?set REDIS_PASSWORD}
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    ports: ["127.0.0.1:8080:8080"]
    volumes: [home:/home/irisgrid]
    read_only: true
    tmpfs: [/tmp]
    shm_size: 512m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    restart: unless-stopped
    stop_grace_period: 2m
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8080/readyz"]
      start_period: 5m
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}

  postgres:
    image: postgres:17
    # Enough for 300 cores. PostgreSQL's own default of 100 is too few from 28.
    command: [postgres, -c, "max_connections=${POSTGRES_CONNECTIONS:-1000}"]
    environment:
      POSTGRES_USER: irisgrid
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, irisgrid]
      interval: 3s

  redis:
    image: redis:7.2
    command: [redis-server, /etc/redis.conf]
    configs: [{source: redis, target: /etc/redis.conf}]
    volumes: [redis:/data]
    restart: unless-stopped

configs:
  redis:
    content: |
      requirepass ${REDIS_PASSWORD:?set REDIS_PASSWORD}
      appendonly yes
      appendfsync always
      save ""

volumes:
  home:
  postgres:
  redis:
