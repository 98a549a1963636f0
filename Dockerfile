FROM rust:1-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source --root /built

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists/*
COPY --from=build /built/bin/habilitalo /usr/local/bin/
USER nobody
# Mount the project folder here.
WORKDIR /project
EXPOSE 8080
ENTRYPOINT ["habilitalo"]
CMD ["serve", "--listen", "0.0.0.0:8080"]
