# From the repository's root: docker build -f server/deploy/Dockerfile -t basalt .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin basalt

FROM debian:bookworm-slim
RUN useradd --system --uid 10001 basalt && install -d -o basalt -m 0700 /var/lib/basalt
COPY --from=build /source/target/release/basalt /usr/local/bin/basalt
USER basalt
ENV BASALT_DATA=/var/lib/basalt
VOLUME /var/lib/basalt
EXPOSE 16000 2181
ENTRYPOINT ["basalt"]
CMD ["start"]
