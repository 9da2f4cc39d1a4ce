# Three nodes on one machine: docker compose -f server/deploy/compose.yaml up --build
# No port is published, since Basalt has no authentication. Clients join the network `basalt`.
name: basalt

x-node: &node
  build:
    context: ../..
    dockerfile: server/deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 20s
  mem_limit: 1536m

x-settings: &settings
  BASALT_MASTERS: 172.28.16.11:16000,172.28.16.12:16000,172.28.16.13:16000
  BASALT_CONNECT: 172.28.16.11:16000,172.28.16.12:16000,172.28.16.13:16000
  BASALT_MEMORY: 1GiB
  BASALT_INSECURE: "true"

services:
  node-1:
    <<: *node
    environment: { <<: *settings, BASALT_LISTEN: 172.28.16.11 }
    networks: { basalt: { ipv4_address: 172.28.16.11 } }
    volumes: ["node-1:/var/lib/basalt"]
  node-2:
    <<: *node
    environment: { <<: *settings, BASALT_LISTEN: 172.28.16.12 }
    networks: { basalt: { ipv4_address: 172.28.16.12 } }
    volumes: ["node-2:/var/lib/basalt"]
  node-3:
    <<: *node
    environment: { <<: *settings, BASALT_LISTEN: 172.28.16.13 }
    networks: { basalt: { ipv4_address: 172.28.16.13 } }
    volumes: ["node-3:/var/lib/basalt"]

networks:
  basalt:
    name: basalt
    ipam:
      config: [{ subnet: 172.28.16.0/24, ip_range: 172.28.16.128/25 }]

volumes:
  node-1:
  node-2:
  node-3:
