apiVersion: v2
name: accelslice
description: Offers a node's accelerators to the kubelet, whole or in slices
type: application
version: 0.2.0
appVersion: 0.2.0
