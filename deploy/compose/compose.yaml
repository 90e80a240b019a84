# docs/install.md says how to write .env, which holds the secrets.
name: framelore

services:
  framelore:
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [serve, -c, /etc/framelore/framelore.toml]
    env_file: .env
    environment:
      FRAMELORE_TOKEN: ${FRAMELORE_TOKEN:?put it in .env}
      FRAMELORE_READ_TOKEN: ${FRAMELORE_READ_TOKEN:?put it in .env}
      FRAMELORE_MQTT__URL: mqtt://framelore:${MQTT_PASSWORD:?put it in .env}@mosquitto
    ports: ["${LISTEN:-127.0.0.1}:8420:8420"]
    volumes:
      - ../framelore.toml:/etc/framelore/framelore.toml:ro
      - data:/data
      - models:/models
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # It stores what is open before it ends.
    stop_grace_period: 90s
    restart: unless-stopped
    depends_on: [mosquitto]

  mosquitto:
    image: eclipse-mosquitto:2.0
    user: mosquitto
    command:
      - sh
      - -ec
      - |
        install -m 600 /dev/null /mosquitto/data/passwords
        mosquitto_passwd -b /mosquitto/data/passwords framelore "$$MQTT_PASSWORD"
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?put it in .env}
    ports: ["${LISTEN:-127.0.0.1}:1883:1883"]
    volumes:
      - ./mosquitto.conf:/mosquitto/config/mosquitto.conf:ro
      - mosquitto:/mosquitto/data
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    # It has no login, so it stays on loopback whatever LISTEN says.
    ports: ["127.0.0.1:9090:9090"]
    secrets: [read_token]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  vllm:
    profiles: [vllm]
    image: vllm/vllm-openai:v0.36.0
    command:
      - --model=${VLLM_MODEL:-Qwen/Qwen3-VL-8B-Instruct}
      - --gpu-memory-utilization=0.7
      - --max-model-len=32768
      - '--limit-mm-per-prompt={"image": 32, "video": 0}'
    shm_size: 4gb
    volumes: ["vllm:/root/.cache"]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]
    restart: unless-stopped

secrets:
  read_token:
    environment: FRAMELORE_READ_TOKEN

volumes:
  data:
  models:
  mosquitto:
  prometheus:
  vllm:
