ARG BASE=base

FROM --platform=$BUILDPLATFORM $BASE AS prepare
ARG TARGETARCH
RUN mkdir /out && echo "$TARGETARCH" > /out/architecture

FROM $BASE
COPY --from=prepare /out/ /etc/app/
COPY app/ /app/
CMD ["/app/hello"]
