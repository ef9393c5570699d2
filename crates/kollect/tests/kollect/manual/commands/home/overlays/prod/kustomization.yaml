resources: [../../gitops]
images: [{name: cart, newTag: "1"}]
