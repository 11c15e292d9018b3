# Add these to your Prometheus. The rules take all targets of the job to serve one gallery.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: irisgrid
    scrape_interval: 30s
    # It holds the output of `irisgrid token GALLERY prometheus`, a token with no rights.
    authorization: {credentials_file: irisgrid.token}
    # Each scheduler's --http address, and not a load balancer's.
    static_configs:
      - targets: ["127.0.0.1:8080"]
